"""A ridge penalty for each degree of a cubic model of diabetes progression, against one for all."""

from sklearn.datasets import load_diabetes
from sklearn.model_selection import KFold, cross_val_score
from sklearn.preprocessing import PolynomialFeatures

import multipen as mp


def main() -> None:
    measurements, y = load_diabetes(return_X_y=True)
    terms = PolynomialFeatures(degree=3, include_bias=False)
    X = terms.fit_transform(measurements)
    degrees = [f"degree {degree}" for degree in terms.powers_.sum(axis=1)]

    model = mp.MultiGroupRidgeCV(feature_groups=degrees)
    print(model.fit(X, y).summary())

    # Each outer fold tunes afresh, so these errors come from rows that the tuning never saw.
    print("\nHeld-out mean squared error")
    outer = KFold(5, shuffle=True, random_state=0)
    for name, rival in ("one penalty", mp.MultiGroupRidgeCV()), ("one per degree", model):
        scores = cross_val_score(rival, X, y, cv=outer, scoring="neg_mean_squared_error")
        print(f"{name:<16}{-scores.mean():.0f}")
    print(f"\nCPU variant: {mp.CPU_VARIANT}")


if __name__ == "__main__":
    main()
