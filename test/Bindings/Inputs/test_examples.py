"""The examples that use the Python package, run as their READMEs say."""

import gc
import os
import re
import runpy
import shutil
import socket
import sys

import numpy as np
import pytest
from common import EXAMPLES, LSTM, SAMPLE, results, run
from safetensors.numpy import load_file


def commands_of(example):
    readme = (EXAMPLES / example / "README.md").read_text()
    return "bash", "-euc", re.search(r"```sh\n(.*?)```", readme, re.S)[1]


def test_branch_lengths(tmp_path):
    [fit] = results(*commands_of("branch-lengths"), cwd=EXAMPLES / "branch-lengths")
    assert fit["log_likelihood"] > fit["log_likelihood_before"] + 10
    assert fit["largest_gradient"] < 1e-2

    # Newick has each length after its subtree, and the result has it before.
    folder, lengths, waiting = EXAMPLES / "phylogenetics", iter([0, *fit["lengths"]]), []
    text = ""
    for token in re.findall(r"\(|taxon\d+|:[\d.]+|.", (folder / "sample.nwk").read_text()):
        if token == "(" or token.startswith("taxon"):
            waiting.append(next(lengths))
        text += f":{waiting.pop()}" if token.startswith(":") else token
    (tree := tmp_path / "fitted.nwk").write_text(text)
    attach = "--attach", folder / "sample.fasta"
    [got] = results("espalier", "predict", folder / "model.esp", tree, *attach)
    assert got["log_likelihood"] == pytest.approx(fit["log_likelihood"], abs=1e-4)


def test_pytorch_optimizer():
    first, _, last = results(*commands_of("pytorch-optimizer"), cwd=EXAMPLES / "pytorch-optimizer")
    assert last["loss"] < 0.9 * first["loss"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def test_torchrun(tmp_path):
    for name in "distributed", "tree-lstm":
        shutil.copytree(EXAMPLES / name, tmp_path / name)
    folder = tmp_path / "distributed"
    *shell, commands = commands_of("distributed")
    commands = commands.replace("-D H=8", "-D H=8 -D DROPOUT=0 --precision f64")
    environment = {**os.environ, "PORT": free_port()}
    done = run("timeout", 600, *shell, commands, cwd=folder, env=environment)
    assert done.returncode == 0, done.stderr
    losses = [float(loss) for loss in re.findall(r"epoch \d  loss (\S+)", done.stdout)]
    assert losses[2] < 0.8 * losses[0]

    flags = "-DE=16", "-DH=8", "-DDROPOUT=0", "--precision", "f64", "-o", "alone"
    done = run(sys.executable, "train.py", LSTM, SAMPLE, *flags, cwd=folder)
    assert done.returncode == 0, done.stderr
    two, one = load_file(folder / "weights.safetensors"), load_file(folder / "alone")
    assert two.keys() == one.keys()
    for name in one:
        np.testing.assert_allclose(two[name], one[name], rtol=0, atol=1e-9)


def test_torchrun_frees_the_wrapper_before_its_group(tmp_path, monkeypatch):
    """The other order deadlocks in only some runs, so this looks at the order itself."""
    import torch.distributed as dist
    from torch.nn.parallel import DistributedDataParallel

    def count_wrappers():
        counts.append(sum(type(each) is DistributedDataParallel for each in gc.get_objects()))

    counts, destroy = [], dist.destroy_process_group
    monkeypatch.setattr(dist, "destroy_process_group", count_wrappers)
    group = {"RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    for name, value in {**group, "GLOO_SOCKET_IFNAME": "lo"}.items():
        monkeypatch.setenv(name, value)
    words = "train.py", LSTM, SAMPLE, "-DE=6", "-DH=4", "--epochs", 1, "-o", tmp_path / "weights"
    monkeypatch.setattr(sys, "argv", [str(word) for word in words])
    runpy.run_path(str(EXAMPLES / "distributed/train.py"), run_name="__main__")
    destroy()
    assert counts == [0]


def test_transformer():
    """Only a release check runs this one, since it downloads a model."""
    records = results(*commands_of("transformer"), cwd=EXAMPLES / "transformer")
    for first, _, last in records[:3], records[3:]:
        print(first, last)
        assert last["loss"] < 0.9 * first["loss"]
        assert first["embedding_gradient_norm"] > 0 and last["test_accuracy"] > 0


def test_tensorboard(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    for name in "tensorboard", "tree-lstm":
        shutil.copytree(EXAMPLES / name, tmp_path / name)
    results(*commands_of("tensorboard"), cwd=tmp_path / "tensorboard")
    events = EventAccumulator(str(tmp_path / "tensorboard" / "runs")).Reload()
    assert [event.step for event in events.Scalars("train/loss")] == list(range(1, 7))
    first, *_, last = events.Scalars("dev/loss")
    assert last.value < first.value and "parameters/U" in events.Tags()["histograms"]
