"""A module as the head of a model of transformers. Nothing is downloaded."""

import pytest
import torch
from common import INPUTS
from safetensors.torch import load_file, save_file
from transformers import PretrainedConfig, PreTrainedModel

import espalier
from espalier.torch import Module

TREES = ["(1 (2 a) (3 (0 b) (4 a)))", "(2 c)", "(0 (1 (1 b) (2 c)) (4 d))"]


class Config(PretrainedConfig):
    model_type = "tree-head"


class Net(PreTrainedModel):
    config_class = Config

    def __init__(self, config, first=TREES):
        super().__init__(config)
        self.compiled = espalier.compile(INPUTS / "encoder.esp", seed=3)
        self.compiled.read(first)
        self.tokens = torch.nn.Embedding(7, 2)
        self.head = Module(self.compiled)
        self.post_init()

    def forward(self):
        return self.head(TREES, x=self.tokens.weight).mean()


class Resetting(Net):
    def _init_weights(self, module):
        if hasattr(module, "reset_parameters"):
            module.reset_parameters()


class Filling(Net):
    def _init_weights(self, module):
        if isinstance(module, Module) and not hasattr(module.Y, "_is_hf_initialized"):
            module.Y.data.fill_(7)


class TwoHeads(Net):
    def __init__(self, config):
        super().__init__(config)
        self.encoder, self.pairs = Module(self.compiled, "state"), Module(self.compiled, "pairs")


def train(net):
    optimizer = torch.optim.SGD(net.parameters(), 0.1)
    for _ in range(3):
        optimizer.zero_grad()
        net().backward()
        optimizer.step()
    return net().item()


def loss_of(model, net):
    return model.value_and_grad(TREES, x=net.tokens.weight.detach())[0]


@pytest.fixture
def saved(tmp_path):
    train(net := Net(Config()))
    net.save_pretrained(tmp_path)
    return net


def drop(folder, prefix):
    path = folder / "model.safetensors"
    kept = {key: value for key, value in load_file(path).items() if not key.startswith(prefix)}
    save_file(kept, path, {"format": "pt"})


@pytest.mark.parametrize("kind", [Net, Resetting])
@pytest.mark.parametrize("first", [TREES, TREES[::-1], TREES[:1]], ids=["same", "other", "fewer"])
def test_the_loaded_weights_are_the_models(saved, kind, first, tmp_path):
    net = kind.from_pretrained(tmp_path, first)
    assert net().item() == saved().item() and not net.head.shift.requires_grad
    want = pytest.approx(train(saved), rel=1e-6)
    assert train(net) == want and loss_of(net.compiled, net) == want
    net.compiled.save(weights := tmp_path / "weights")
    assert loss_of(espalier.compile(INPUTS / "encoder.esp", weights=weights), net) == want


@pytest.mark.parametrize("kind", [Net, Resetting])
@pytest.mark.parametrize("lacking", ["head.", "head.Y", "head.shift"])
def test_what_the_checkpoint_lacks_has_its_initial_values(saved, kind, lacking, tmp_path):
    drop(tmp_path, lacking)
    net, initial = kind.from_pretrained(tmp_path), Net(Config())
    for name, parameter in net.named_parameters():
        source = initial if name.startswith(lacking) else saved
        assert torch.equal(parameter, source.get_parameter(name)), name
    assert not net.head.shift.requires_grad
    assert loss_of(net.compiled, net) == pytest.approx(net().item(), rel=1e-6)


def test_the_networks_own_initialisation_stands(saved, tmp_path):
    drop(tmp_path, "head.Y")
    net = Filling.from_pretrained(tmp_path)
    assert (net.compiled.parameters["Y"] == 7).all()
    net.head.Y = torch.nn.Parameter(torch.ones(5, 3))
    assert (net.compiled.parameters["Y"] == 1).all()
    net.head.reset_parameters()
    assert torch.equal(net.head.U, Net(Config()).head.U)


def test_modules_of_one_model_are_saved_once(tmp_path):
    want = train(net := TwoHeads(Config()))
    net.save_pretrained(tmp_path)
    assert sum(key.endswith(".U") for key in load_file(tmp_path / "model.safetensors")) == 1
    net = TwoHeads.from_pretrained(tmp_path)
    assert net().item() == want and net.head.U is net.encoder.U is net.pairs.U
    assert loss_of(net.compiled, net) == pytest.approx(want, rel=1e-6)
