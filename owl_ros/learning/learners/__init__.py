"""`adaptive`, and the incremental learners of TOWL §4.6, one to a file."""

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

_ALL: tuple[type[Learner], ...] = (  # The default comes first.
    FittedAdaptive,
    FullEvm,
    DiscoveredEvm,
    NearestClassMean,
    NearestNonOutlier,
    GaussianMixture,
    Centroids,
    ScaledLinear,
)
LEARNERS = {learner.name: learner for learner in _ALL}


def learner_type(name: str | None) -> type[Learner]:
    """The learner of this name, or the default."""
    if name and name not in LEARNERS:
        raise SettingError(f"there is no learner called {name!r}. There are: {', '.join(LEARNERS)}")
    return LEARNERS[name or next(iter(LEARNERS))]
