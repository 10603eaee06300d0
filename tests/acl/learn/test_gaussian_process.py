import numpy as np
import pytest
from scipy import optimize, stats

from acl.learn.gaussian_process import Kernel, Likelihood, Posterior, surrogate, tune

X = np.random.default_rng(0).random((40, 2))


def smooth(X):
    return np.sin(3 * X[:, 0]) * (X[:, 1] + 0.5)


@pytest.mark.parametrize("fits_scale", [False, True])
@pytest.mark.parametrize("has_choice", [False, True])
def test_the_likelihood_is_a_normal_density_and_has_its_gradient(fits_scale, has_choice):
    is_choice = np.array([False, has_choice])
    points, y = np.where(is_choice, X.round(), X), smooth(X)
    likelihood, settings = Likelihood(points, y, is_choice, fits_scale), np.array([-0.5, 0.3, 1.2, 0.1, 0.02])
    fit = likelihood.at(settings[:2], *settings[2:])

    kernel = Kernel(tuple(np.exp(settings[:2])), *np.sqrt(fit.scale * settings[2:]))
    covariance = kernel.between(points, points, is_choice) + kernel.noise**2 * np.eye(len(X))
    expected = -stats.multivariate_normal(cov=covariance).logpdf(y) - len(y) / 2 * np.log(2 * np.pi)
    assert fit.misfit == pytest.approx(expected)
    numeric = optimize.approx_fprime(settings, lambda at: likelihood.at(at[:2], *at[2:]).misfit, 1e-7)
    np.testing.assert_allclose([*fit.by_log_length, *fit.by_variance], numeric, rtol=1e-4, atol=1e-3)


def test_its_uncertainty_covers_new_trials_and_grows_away_from_the_data():
    random = np.random.default_rng(1)
    y, new = smooth(X) + random.normal(0, 0.05, len(X)), random.random((500, 2))
    posterior = Posterior(tune(X, y), X, y)
    means, deviations = posterior.predict(new)
    errors = smooth(new) + random.normal(0, 0.05, len(new)) - means
    assert 0.85 < (abs(errors) < 2 * np.hypot(deviations, posterior.noise)).mean() < 0.995
    assert posterior.predict(np.array([[3.0, 3.0]]))[1][0] > 5 * posterior.predict(X)[1].mean()


def test_a_surrogate_predicts_and_takes_choices_as_unordered():
    random = np.random.default_rng(0)
    points = np.column_stack([random.random((70, 2)), random.integers(0, 3, 70) / 3])
    values = np.sin(4 * points[:, 0]) + points[:, 1] ** 2 + 0.2 * (points[:, 2] == 1 / 3)
    fitted = surrogate(points[:60], values[:60], np.array([False, False, True]))
    assert fitted.mean(points[60:]) == pytest.approx(values[60:], abs=0.05)
    near, far = fitted.mean(np.array([[0.5, 0.5, 0.34], [0.5, 0.5, 1.0]]))
    assert near == pytest.approx(far)
