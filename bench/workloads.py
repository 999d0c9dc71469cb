"""The workloads: their sizes, their peers and their targets."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from bench import builders, peers, scoring
from bench.problem import Array, Problem

OUR_GAP = 1e-6
PEER_GAP = 1e-5


@dataclass(frozen=True)
class Task:
    """The adapter function that is timed, and how its result is judged."""

    function: str
    measure: str
    score: Callable[[Problem, dict[str, Array]], float]
    slack: float = np.inf  # a peer is accurate if it scores within this factor of the best peer


GRID = Task("cross_validate", "duality gap", scoring.duality_gap)
RIDGE = Task("tune_ridge", "CV loss", scoring.cv_loss, 1.01)
# Its peers all run one random search, so their losses differ by chance and none is ruled out.
ELASTIC_NET = Task("tune_elastic_net", "CV loss", scoring.cv_loss)
ADDITIVE = Task("additive", "excess risk", scoring.excess_risk, 1.5)
FIT = Task("fit_ridge", "fresh loss", scoring.fresh_loss, 1.002)
TUNE = Task("tune_to_predict", "fresh loss", scoring.fresh_loss, 1.002)


@dataclass(frozen=True)
class Entry:
    """One way of calling a library."""

    library: peers.Library
    variant: str = ""
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        """The entry's name in the results."""
        return f"{self.library.name} ({self.variant})" if self.variant else self.library.name


@dataclass(frozen=True)
class Workload:
    """A problem, the peers that can solve it, and the ratio that multipen aims for."""

    task: Task
    build: Callable[..., Problem]
    shape: tuple[int, int]
    target: float
    peers: list[Entry]  # the one expected to be the baseline comes first
    floor: bool = False
    lower_loss: bool = False  # whether the target also asks for a CV loss no higher than theirs

    def problem(self, scale: str) -> Problem:
        """The problem at "full" or "small" size, or a "tiny" one to warm up on."""
        n, p = self.shape
        divisor = {"full": 1, "small": 10, "tiny": 1000}[scale]
        if self.task is ADDITIVE:
            p = min(p, 2) if scale == "tiny" else p
            return self.build(max(n // divisor, 50 * p, 200), p)
        return self.build(max(n // divisor, 100 if n >= p else 40), max(p // divisor, min(p, 60)))

    @property
    def ours(self) -> list[Entry]:
        """The entry that is held to the target and, for tuners, the default beside it."""
        if self.task in (RIDGE, ELASTIC_NET):
            plain = Entry(peers.MULTIPEN, "spread=inf", {"spread": np.inf})
            return [plain, Entry(peers.MULTIPEN, "default")]
        return [Entry(peers.MULTIPEN)]


SKLEARN, CELER = Entry(peers.SKLEARN), Entry(peers.CELER)
GLMNET, ADELIE = Entry(peers.GLMNET), Entry(peers.ADELIE)
SKSURV = Entry(peers.SKSURV)
HIMALAYA = [Entry(peers.HIMALAYA, "100 draws", {"draws": 100}), Entry(peers.HIMALAYA, "gradient")]
# These tolerances bring single fits at random penalties to about the gap required of a peer.
OPTUNA = [
    Entry(library, f"200 trials of {solver}", {"trials": 200, "solver": solver, "tol": tol})
    for library, solver, tol in [
        (peers.OPTUNA_BESIDE_ADELIE, "adelie", 1e-7),
        (peers.OPTUNA, "celer", 1e-3),
    ]
]
DRAWS = [Entry(peers.HIMALAYA, f"{n} draws", {"draws": n}) for n in (20, 10)]
GLUM = Entry(peers.GLUM)
LOGISTIC = [
    Entry(peers.SKLEARN, f"{solver}, {n} penalties", {"n_penalties": n, "solver": solver})
    for n in (20, 10)
    for solver in ("newton-cg", "lbfgs")
]
BAM = Entry(peers.MGCV, "bam")
DISCRETE = Entry(peers.MGCV, "bam, discrete", {"discrete": True})
GAMRS = [Entry(peers.GAMRS), Entry(peers.GAMRS, "fREML", {"method": "fREML"})]

WORKLOADS = {
    "tall-path": Workload(
        GRID, builders.grid, (20_000, 500), 6, [SKLEARN, GLMNET, ADELIE], floor=True
    ),
    "wide-path": Workload(GRID, builders.grid, (300, 20_000), 5, [GLMNET, ADELIE, SKLEARN, CELER]),
    "correlated-path": Workload(
        GRID,
        partial(builders.grid, correlation=0.95),
        (1000, 1000),
        15,
        [CELER, SKLEARN, ADELIE, GLMNET],
    ),
    "group-grid": Workload(
        GRID,
        partial(builders.grid, n_groups=3, points=12, l1_ratio=1.0),
        (2000, 600),
        4,
        [SKLEARN, GLMNET],
    ),
    "wide-ridge-tune": Workload(
        RIDGE,
        partial(builders.tuning, n_groups=6),
        (400, 20_000),
        30,
        HIMALAYA,
        floor=True,
        lower_loss=True,
    ),
    "tall-ridge-tune": Workload(
        RIDGE,
        partial(builders.tuning, n_groups=10),
        (5000, 600),
        10,
        [BAM, Entry(peers.HIMALAYA, "20 draws", {"draws": 20})],
        floor=True,
    ),
    "elastic-net-tune": Workload(
        ELASTIC_NET,
        partial(builders.tuning, n_groups=20, l1_ratio=0.5),
        (1000, 2000),
        50,
        OPTUNA,
        lower_loss=True,
    ),
    "additive-small": Workload(
        ADDITIVE, builders.additive, (1000, 8), 2, [*GAMRS, BAM, DISCRETE, Entry(peers.PYGAM)]
    ),
    "additive-large": Workload(ADDITIVE, builders.additive, (100_000, 10), 5, [DISCRETE, *GAMRS]),
    "additive-many": Workload(ADDITIVE, builders.additive, (5000, 30), 2, [*GAMRS, DISCRETE]),
    "exact-spline": Workload(
        ADDITIVE,
        partial(builders.additive, n_knots=0),
        (100_000, 1),
        3,
        [Entry(peers.SMOOTH_SPLINE)],
    ),
    "logistic-path": Workload(
        GRID, partial(builders.grid, family="binomial"), (300, 10_000), 3, [GLMNET, ADELIE]
    ),
    "cox-wide-path": Workload(
        GRID, partial(builders.cox_path, depth=0.05), (400, 10_000), 4, [ADELIE, SKSURV, GLMNET]
    ),
    # On tied times, scikit-survival's fits are far from the optimum under either rule for ties.
    "cox-tall-path": Workload(
        GRID, partial(builders.cox_path, n_times=365), (20_000, 200), 3, [ADELIE, GLMNET]
    ),
    "multinomial-wide-path": Workload(
        GRID, partial(builders.multinomial_path, n_classes=4), (400, 5000), 3, [GLMNET]
    ),
    "multinomial-tall-path": Workload(
        GRID, partial(builders.multinomial_path, n_classes=8), (10_000, 200), 5, [GLMNET]
    ),
    "many-voxels": Workload(TUNE, builders.many_targets, (1000, 3000), 5, DRAWS),
    "claims-fit": Workload(FIT, builders.claims, (500_000, 8), 2, [GLUM]),
    "claims-tune": Workload(TUNE, builders.claims, (500_000, 8), 8, [GLUM]),
    "text-logistic": Workload(TUNE, builders.text, (50_000, 100_000), 2, LOGISTIC),
    "text-unscaled": Workload(
        TUNE, partial(builders.text, standardize=False), (50_000, 100_000), 2, LOGISTIC
    ),
    "additive-binary": Workload(
        ADDITIVE, builders.additive_binary, (100_000, 8), 3, [DISCRETE, *GAMRS]
    ),
    "additive-levels": Workload(
        ADDITIVE, partial(builders.additive_levels, n_levels=2000), (100_000, 4), 20, [DISCRETE]
    ),
    "additive-one-hot": Workload(
        ADDITIVE, partial(builders.additive_binary, n_indicators=150), (3000, 4), 2, [DISCRETE, BAM]
    ),
    "additive-tensor": Workload(ADDITIVE, builders.additive_tensor, (100_000, 8), 2, [DISCRETE]),
}
