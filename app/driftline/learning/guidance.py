"""What a camera's student may do on the next frame, by what it has earned."""

from dataclasses import replace

from driftline.adaptation.amendments import Amending
from driftline.camera.guidance import Guidance
from driftline.learning.detector import DetectorLearner


def guidance_of(
    detector: DetectorLearner, *, may_ask: bool, is_direct: bool, is_suspect: bool, is_asking: bool
) -> Guidance:
    """`may_ask`: the teacher still checks it. `is_suspect`: the light has just changed."""
    serving = detector.versions.serving
    is_corrected = serving is not None and serving.people_labels > 0
    own = detector.stage.untaught
    least = Guidance(
        own,
        corrected=detector.answers.corrected if is_corrected else frozenset(),
        vetoes=detector.answers.vetoes,
        has_teacher=may_ask,
        is_asking=is_asking,
    )
    if not is_direct:
        everything = frozenset(range(len(detector.stage.labels)))
        trusted = own | detector.trust.labels if may_ask else everything
        assisting = detector.trust.assisting
        return least if is_suspect else replace(least, trusted=trusted, assisting=assisting)
    if not may_ask:
        return least
    earned = detector.record.amendments.labels
    adds = earned(Amending.ADDS)
    if is_suspect:  # The detector may be blind, so the student must not fall silent.
        return replace(least, assisting=adds)
    return replace(least, trusted=own | adds, removes=earned(Amending.ADDS_AND_REMOVES))
