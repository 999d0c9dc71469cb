"""Slow, obvious NumPy fits that every shortcut is held to, and the problems that they solve."""

import numpy as np
from scipy import sparse
from scipy.special import expit, xlogy

MEANS = {"gaussian": lambda eta: eta, "binomial": expit, "poisson": np.exp}
VARIANCES = {"gaussian": np.ones_like, "binomial": lambda m: m * (1 - m), "poisson": lambda m: m}


def respond(rng, signal, family):
    if family == "gaussian":
        return 3 + signal + 0.5 * rng.normal(size=len(signal))
    if family == "binomial":
        return rng.binomial(1, expit(signal))
    return rng.poisson(np.exp(0.5 + signal / 2))


def linear_problem(n, p, family="gaussian", density=1.0, n_groups=3, seed=0):
    """X, y, interleaved groups and weights."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    X[:, 7:] *= rng.random((n, p))[:, 7:] < density
    X[:, :3] *= rng.random((n, 3)) < density
    signal = X[:, :7] @ rng.normal(size=min(p, 7))
    y = respond(rng, 1.5 * signal / signal.std(), family)
    X = X * rng.uniform(0.5, 3, p) + (density == 1) * rng.normal(size=p)
    X = X if density == 1 else sparse.csr_array(X)
    return X, y, np.arange(p) % n_groups, rng.uniform(0.5, 2, n)


def additive_problem(n, terms=3, family="gaussian", seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, terms))
    y = respond(rng, np.sin(X * np.linspace(1, 3, terms)).sum(axis=1), family)
    return X, y, rng.uniform(0.5, 2, n)


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X, dtype=float)


def deviance(family, y, eta):
    mean = MEANS[family](eta)
    if family == "gaussian":
        return (y - mean) ** 2
    if family == "binomial":
        return 2 * (np.logaddexp(0, eta) - y * eta)
    return 2 * (xlogy(y, y / mean) - y + mean)


def _feature_sign(H, b, l1, theta):
    """Minimises θ'Hθ / 2 - b'θ + l1'|θ| exactly, changing the support one column at a time."""
    signs = np.sign(theta)
    while True:
        active = (signs != 0) | (l1 == 0)
        goal = np.zeros_like(theta)
        goal[active] = np.linalg.solve(H[np.ix_(active, active)], (b - l1 * signs)[active])
        if (crossing := np.flatnonzero((goal * signs < 0) & (l1 > 0))).size:
            shares = theta[crossing] / (theta - goal)[crossing]
            theta = theta + shares.min() * (goal - theta)
            theta[crossing[shares.argmin()]] = signs[crossing[shares.argmin()]] = 0
            continue
        theta, c = goal, b - H @ goal
        excess = np.where(active, 0, np.abs(c) - l1)
        if excess.max() < 1e-11:
            return theta
        signs[excess.argmax()] = np.sign(c[excess.argmax()])


def newton(Z, y, shares, S, l1, family, offset):
    """Minimises shares'deviance / 2 + θ'Sθ / 2 + l1'|θ|."""
    theta = np.zeros(Z.shape[1])
    for _ in range(100):
        mean = MEANS[family](offset + Z @ theta)
        G = Z.T * (shares * VARIANCES[family](mean)) @ Z
        G += 1e-9 * np.eye(len(G)) * l1.any()  # a proximal term, for dependent supports
        step = _feature_sign(G + S, G @ theta + Z.T @ (shares * (y - mean)), l1, theta) - theta
        size = np.abs(Z @ step)[shares > 0].max()
        theta = theta + (step if family == "gaussian" else step / max(1, size))
        if size < 1e-9 or (family == "gaussian" and not l1.any()):
            return theta
    raise AssertionError("the reference did not converge")


def linear_fit(
    X, y, penalties, l1_ratio=0.0, family="gaussian", weights=None, offset=0.0, rows=None,
    divisor=None, standardize=True, intercept=True, max_coef=np.inf,
):  # fmt: skip
    """The fit to `rows`, with a penalty per column and scales from all rows."""
    X = dense(X)
    weights = np.ones(len(X)) if weights is None else weights
    mean = np.average(X, axis=0, weights=weights)
    scale = np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weights))
    scale = np.where(standardize & (scale > 0), scale, 1)
    shares = weights if rows is None else weights * np.bincount(rows, minlength=len(X))
    centre = np.average(X, axis=0, weights=shares) * intercept
    Z = np.c_[np.ones((len(X), int(intercept))), (X - centre) / scale]
    penalties = np.r_[[0.0] * intercept, penalties]
    S = np.diag((1 - l1_ratio) * penalties)
    theta = newton(
        Z, y, shares / (divisor or shares.sum()), S, l1_ratio * penalties, family, offset
    )
    theta = np.where(penalties > 0, theta.clip(-max_coef, max_coef), theta)
    coef = theta[int(intercept) :] / scale
    return coef, theta[0] * intercept - centre @ coef


def fold_losses(X, y, penalties, splits, family="gaussian", weights=None, offset=0.0, **options):
    weights = np.ones(len(y)) if weights is None else weights
    losses = []
    for train, held in splits:
        coef, intercept = linear_fit(
            X, y, penalties, family=family, weights=weights, offset=offset, rows=train, **options
        )
        errors = deviance(family, y, dense(X) @ coef + intercept + offset)
        losses.append(np.average(errors[held], weights=weights[held]))
    return np.array(losses)


def exact_spline_fit(X, y, lambdas, X_new, weights=None, rows=slice(None), divisor=None):
    """Predictions of additive smoothing splines, by a dense solve of the kernel form."""
    low, span = X.min(axis=0), np.ptp(X, axis=0)
    U, U_new = (X[rows] - low) / span, (X_new - low) / span
    weights = (np.ones(len(y)) if weights is None else weights)[rows]

    def kernel(A):
        least, most = np.minimum(A[:, None], U), np.maximum(A[:, None], U)
        return (least**2 * (3 * most - least) / 6 / lambdas).sum(axis=2)

    T = np.c_[np.ones(len(U)), U]
    K = kernel(U) + np.diag((divisor or weights.sum()) / weights)
    system = np.block([[K, T], [T.T, np.zeros((T.shape[1],) * 2)]])
    solution = np.linalg.solve(system, np.r_[y[rows], np.zeros(T.shape[1])])
    return np.c_[kernel(U_new), np.ones(len(U_new)), U_new] @ solution


def finite_differences(surface, lambdas, step=1e-5):
    """Central differences of the mean loss in log λ."""
    shifts = np.exp(step * np.eye(len(lambdas)))
    up, down = (surface.losses(lambdas * s).mean(axis=1) for s in (shifts, 1 / shifts))
    return (up - down) / (2 * step)
