"""The defaults that were settled by nested cross-validation; `bench.accuracy` measures them."""

from dataclasses import dataclass

from multipen._tuning.priors import Level


@dataclass(frozen=True)
class SpreadRule:
    """Lets penalties spread as far as a pilot fit shows that it pays.

    The gain is the log-likelihood by which the pilot beats one penalty, for each extra penalty.
    Overfitting alone gains up to about one unit, and groups that really differ gain several.
    """

    pilot: float
    rate: float
    power: float
    smallest: float
    largest: float

    def __call__(self, gain: float) -> float:
        return min(max(self.rate * max(gain, 0) ** self.power, self.smallest), self.largest)


# Around a proposal, a gain that chance could give moves almost nothing, and one of 3 moves the
# penalties freely. An L1 penalty is one over a prior deviation, not a variance, so it gets half.
PROPOSED_RIDGE_SPREAD = SpreadRule(pilot=1.0, rate=0.12, power=2, smallest=0.02, largest=3.0)
PROPOSED_NET_SPREAD = SpreadRule(pilot=0.5, rate=0.06, power=2, smallest=0.01, largest=1.5)
# The likelihood knows the common level better than a few folds do. It is only a guide to an L1
# penalty's. On dependent rows it asks for too little penalty, so there the level may rise freely.
RIDGE_LEVEL, NET_LEVEL = Level(0.25, 0.25), Level(0.5, 0.5)
DEPENDENT_RISE = 4.0

# For linear models tuned by held-out loss alone, around equal penalties.
RIDGE_SPREAD = SpreadRule(pilot=0.5, rate=0.3, power=1, smallest=0.02, largest=1.0)
NET_SPREAD = SpreadRule(pilot=0.5, rate=0.15, power=1, smallest=0.02, largest=0.5)

# Curves differ far more than blocks do, and a likelihood gains little by chance.
BLEND_SPREAD = SpreadRule(pilot=4.0, rate=4.0, power=1, smallest=0.3, largest=8.0)
# For additive models tuned by held-out loss alone.
ADDITIVE_SPREAD = 2.0

# The additive blend: the marginal likelihood's share, and how much more than it would to smooth,
# in log λ. It undersmooths curves with more than the two derivatives that its prior assumes.
REML_SHARE = 0.8
REML_SHIFT = 0.55
# With `select`, a line or a curve enters once it explains this many times what noise would, as it
# does under Akaike's criterion. The likelihood alone lets in a third of the idle ones.
SELECTION_CHARGE = 2.0
