"""Cases that combine two pictures."""

from augsuite.cases import Case
from augsuite.cases.image.common import FLOAT32
from augsuite.references.image import arithmetic

CASES = (Case(63, "phase", group="geometric_augmentations", reference=arithmetic.phase, inputs=2, tolerance=FLOAT32),)
