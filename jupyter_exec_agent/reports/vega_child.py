"""Reads a Vega or Vega-Lite specification from stdin, and writes its SVG to stdout.

`charts.py` sends this file's text to a Python in a sandbox, so it imports nothing of the package.
"""

import json
import resource
import sys

_MAX_MEMORY_BYTES = 2 * 2**30


def main() -> None:
    if sys.platform == "linux":  # macOS does not enforce it
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    import vl_convert

    spec = json.load(sys.stdin)
    is_lite = "vega-lite" in spec["$schema"]
    convert = vl_convert.vegalite_to_svg if is_lite else vl_convert.vega_to_svg
    sys.stdout.buffer.write(convert(spec, allowed_base_urls=[]).encode())


if __name__ == "__main__":
    main()
