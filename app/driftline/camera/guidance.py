"""What a camera's detect stage is told with each frame, by those who run and teach it."""

from dataclasses import dataclass

from driftline.analytics.vetoes import Vetoes


@dataclass(frozen=True, slots=True)
class Guidance:
    trusted: frozenset[int] = frozenset()
    """The labels that its student may serve alone, or beside a detector that `is_direct`."""
    removes: frozenset[int] = frozenset()
    """Those of them for which that detector's doubtful boxes need the student's support."""
    corrected: frozenset[int] = frozenset()
    """The labels that people have taught its student, so that it may know more than the teacher."""
    vetoes: Vetoes | None = None
    has_teacher: bool = False
    """The teacher is loaded, allowed, and quick enough for the camera's deadline."""
    is_direct: bool = False
    """The general detector is run on every frame that is not still, before this stage is."""
    is_eager: bool = False
    """The teacher is to see every frame that is not still."""
    assisting: frozenset[int] = frozenset()
    """The labels that its student may report untrusted, beside passes that are too small."""
    is_sparse: bool = False
    """Frames are so far apart that one may be all that shows a passer-by."""
    is_asking: bool = False
    """Prompt answers are likely, so even a busy camera keeps its frames for them."""
