"""The registry of learners: `adaptive`, and the seven of TOWL §4.6.

To add a learner, subclass `base.Learner` and add one entry to `_REGISTRY` below. The `learner`
setting, `owl fit` and the evaluation all take their learners from there.
"""

from owl_ros.errors import SettingError
from owl_ros.learning.learners.adaptive.fitted import FittedAdaptive
from owl_ros.learning.learners.base import Calibration, Learner
from owl_ros.learning.learners.towl.cbcl import Centroids
from owl_ros.learning.learners.towl.fevm import FullEvm
from owl_ros.learning.learners.towl.gmm import GaussianMixture
from owl_ros.learning.learners.towl.lc_evm import DiscoveredEvm
from owl_ros.learning.learners.towl.ncm import NearestClassMean
from owl_ros.learning.learners.towl.nno import NearestNonOutlier
from owl_ros.learning.learners.towl.scail import ScaledLinear

__all__ = ["LEARNERS", "Calibration", "Learner", "learner_type"]

_REGISTRY: tuple[type[Learner], ...] = (  # The default comes first.
    FittedAdaptive,
    FullEvm,
    DiscoveredEvm,
    NearestClassMean,
    NearestNonOutlier,
    GaussianMixture,
    Centroids,
    ScaledLinear,
)
LEARNERS = {learner.name: learner for learner in _REGISTRY}


def learner_type(name: str | None) -> type[Learner]:
    """The class of the learner with this name, or of the default one for no name."""
    if name and name not in LEARNERS:
        raise SettingError(f"there is no learner called {name!r}. There are: {', '.join(LEARNERS)}")
    return LEARNERS[name or next(iter(LEARNERS))]
