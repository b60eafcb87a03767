"""The mathematics of each response distribution and link, written once for NumPy and PyTensor."""

from unitreg.families.catalogue import FAMILIES
from unitreg.families.family import Family, Shape, get_family
from unitreg.families.links import LINKS, Link
from unitreg.families.namespace import NUMPY, Namespace
from unitreg.families.point import Point
from unitreg.families.textbook import TEXTBOOK

__all__ = ["FAMILIES", "LINKS", "NUMPY", "TEXTBOOK", "Family", "Link", "Namespace", "Point", "Shape", "get_family"]
