"""llama.cpp, which generates text through libllama's C API."""

import ctypes
import sys
from pathlib import Path

# Where llama.cpp is installed: conda-forge's package in a folder of the virtual environment, or a
# build of the user's own in the environment itself.
PREFIX = Path(sys.prefix, "conda") if Path(sys.prefix, "conda").is_dir() else Path(sys.prefix)

# A process has one C++ library. NumPy would load the system's, which may be too old for libllama,
# so the one that came with libllama is loaded before any module can import NumPy.
for _library in PREFIX.glob("lib/libstdc++.so.6"):
    ctypes.CDLL(str(_library))
