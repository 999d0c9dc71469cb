"""One adapter per library, in Python or R.

An adapter function takes a `Problem` and options, does what a user would time, and returns a
function that reports arrays for scoring:

- `cross_validate` searches the grid and refits. It reports the chosen `lambdas`.
- `path` fits every candidate on all rows. It reports `coefs` (M, p), and `intercepts` if binomial.
  Multinomial ones have a second axis of classes. A Cox path adds `breslow` if its ties are those.
- a tuner reports its `lambdas`, on the scale of multipen's objective, with a row per target.
- `additive`, `fit_ridge` and `tune_to_predict` report `predictions` of the mean at `X_new`.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Library:
    """How to run a library, and what to install if that fails."""

    name: str
    adapter: str
    needs: str = "pip install -r bench/requirements.txt"
    tolerances: tuple[float, ...] = ()  # the stopping settings to calibrate among, loosest first
    interpreter_variable: str = ""  # the environment variable that may name its own Python


def _ladder(loosest: int, tightest: int) -> tuple[float, ...]:
    return tuple(float(f"{m}e-{e}") for e in range(loosest, tightest + 1) for m in (3, 1))


def _isolated(name: str, package: str, tolerances: tuple[float, ...] = ()) -> Library:
    variable = f"BENCH_{package.upper()}_PYTHON"
    needs = f"{variable} set to a Python that has {package} and threadpoolctl"
    return Library(name, f"{package}.py", needs, tolerances, variable)


_APT = "apt-get install r-cran-jsonlite libopenblas0-pthread"

MULTIPEN = Library("multipen", "multipen.py", "pip install .")
FLOOR = Library("floor", "floor.py")
SKLEARN = Library("scikit-learn", "sklearn.py", tolerances=_ladder(2, 7))
CELER = Library("celer", "celer.py", tolerances=_ladder(3, 7))
GLMNET = Library("glmnet", "glmnet.R", f"{_APT} r-cran-glmnet", _ladder(6, 15))
ADELIE = _isolated("adelie", "adelie", _ladder(6, 15))
SKSURV = replace(
    _isolated("scikit-survival", "sksurv", _ladder(6, 15)),
    needs="pip install scikit-survival, or BENCH_SKSURV_PYTHON set to a Python that has it",
)
GLUM = Library("glum", "glum.py")
HIMALAYA = Library("himalaya", "himalaya.py")
OPTUNA = Library("optuna", "optuna.py")
OPTUNA_BESIDE_ADELIE = replace(
    ADELIE, name="optuna", adapter="optuna.py", needs=f"{ADELIE.needs}, and optuna", tolerances=()
)
MGCV = Library("mgcv", "mgcv.R", f"{_APT} r-cran-mgcv")
SMOOTH_SPLINE = Library("smooth.spline", "smooth_spline.R", _APT)
GAMRS = Library("gamrs", "gamrs.py")
PYGAM = _isolated("pygam", "pygam")
