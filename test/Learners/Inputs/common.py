"""What the tests of learners share."""

import numpy as np

import espalier

ERRORS = ["quadratic", "cross_entropy"]


def close(got, want, tolerance=1e-10):
    assert np.shape(got) == np.shape(want)
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, equal_nan=False)


def compile_text(folder, name, text, precision="f64", **flags):
    path = folder / f"{name}.esp"
    path.write_text(text)
    return espalier.compile(path, precision=precision, **flags)


def parameters_of(*models):
    return {name: model.parameters[name] for model in models for name in model.parameters}


def assign(values, *models):
    for model in models:
        model.parameters.update({name: values[name] for name in model.parameters})
