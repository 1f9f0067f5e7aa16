"""A pytest plugin that puts the build from native/check in place of the installed one."""

import importlib.util
import os
import sys
from pathlib import Path

import zhuyi

for path in Path(os.environ["SANITIZED_BUILD"]).glob("_*.so"):
    name = path.name.split(".")[0]
    spec = importlib.util.spec_from_file_location(f"zhuyi.{name}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    setattr(zhuyi, name, module)
