"""Optuna chooses the penalties, on folds that a ValidationSurface prepares once."""

import optuna
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import PolynomialFeatures

import multipen as mp

X, y = load_diabetes(return_X_y=True)
terms = PolynomialFeatures(3, include_bias=False).fit(X)
X_train, X_test, y_train, y_test = train_test_split(terms.transform(X), y, random_state=0)

model = mp.MultiGroupElasticNet(feature_groups=terms.powers_.sum(axis=1))
surface = mp.ValidationSurface(model, X_train, y_train, cv=5)


def objective(trial: optuna.Trial) -> float:
    lambdas = [
        trial.suggest_float(f"degree {degree}", 0.01, 100, log=True)
        for degree in surface.feature_groups_
    ]
    return float(surface.losses([lambdas]).mean())


optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(objective, n_trials=60)

model.set_params(lambdas=list(study.best_params.values())).fit(X_train, y_train)
for name, penalty in study.best_params.items():
    print(f"{name}: penalty {penalty:.3g}")
print(f"Validation MSE {study.best_value:.0f}; test R² {model.score(X_test, y_test):.3f}")
