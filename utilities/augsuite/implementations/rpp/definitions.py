"""The enumerations and small structures of RPP's rppdefs.h. They have its names, by which they are held to it."""

import ctypes
from enum import IntEnum

RppBackend = IntEnum("RppBackend", "RPP_HOST_BACKEND", start=0)
RpptAudioBorderType = IntEnum("RpptAudioBorderType", "ZERO CLAMP REFLECT", start=0)
RpptBroadcastMode = IntEnum("RpptBroadcastMode", "RPP_BROADCAST_ENABLE RPP_BROADCAST_DISABLE", start=0)
RpptColorRange = IntEnum("RpptColorRange", {"RpptColorRange_FULL": 2, "RpptColorRange_STUDIO": 0})
RpptColorStandard = IntEnum(
    "RpptColorStandard",
    {
        "RpptColorStandard_BT709": 0,
        "RpptColorStandard_FCC": 4,
        "RpptColorStandard_BT470BG": 5,
        "RpptColorStandard_BT601": 6,
        "RpptColorStandard_SMPTE240M": 7,
        "RpptColorStandard_BT2020_NCL": 9,
    },
)
RpptDataType = IntEnum("RpptDataType", "U8 F32 F16 I8 I16 U16 I32 U32", start=0)
RpptImageBorderType = IntEnum("RpptImageBorderType", "REPLICATE", start=0)
RpptInterpolationType = IntEnum(
    "RpptInterpolationType", "NEAREST_NEIGHBOR BILINEAR BICUBIC LANCZOS GAUSSIAN TRIANGULAR", start=0
)
RpptMelScaleFormula = IntEnum("RpptMelScaleFormula", "SLANEY HTK", start=0)
RpptRoi3DType = IntEnum("RpptRoi3DType", "XYZWHD")
RpptRoiType = IntEnum("RpptRoiType", "XYWH")
RpptSubpixelLayout = IntEnum("RpptSubpixelLayout", "RGBtype BGRtype", start=0)


class RpptRGB(ctypes.Structure):
    _fields_ = (("R", ctypes.c_uint8), ("G", ctypes.c_uint8), ("B", ctypes.c_uint8))


class RpptUintVector2D(ctypes.Structure):
    _fields_ = (("x", ctypes.c_uint32), ("y", ctypes.c_uint32))
