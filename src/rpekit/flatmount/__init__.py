"""The optic nerve head and rim of a flatmount; zones, exclusions and abnormal patches."""

from rpekit.flatmount.landmarks import Landmarks
from rpekit.flatmount.surveying import Survey, survey
from rpekit.flatmount.zones import Zones
from rpekit.flatmount.zoning import ZONING_COLUMNS, Zoning

__all__ = ["ZONING_COLUMNS", "Landmarks", "Survey", "Zones", "Zoning", "survey"]
