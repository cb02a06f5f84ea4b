"""Reads a Vega or Vega-Lite specification from stdin, and writes its SVG to stdout.

`charts.py` sends this file's text to a Python in a sandbox, so it imports nothing of the package.
"""

import json
import resource
import sys

_MAX_MEMORY_BYTES = 2 * 2**30
_PAGE_WIDTH_PX = 600
# vl-convert lays text out for these. In a wider `sans-serif`, labels would overlap.
_MEASURED_FONTS = 'font-family="Liberation Sans, Arial, Helvetica, sans-serif"'


def main() -> None:
    if sys.platform == "linux":  # macOS does not enforce it
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    import vl_convert

    spec = json.load(sys.stdin)
    is_lite = "vega-lite" in spec["$schema"]
    convert = vl_convert.vegalite_to_svg if is_lite else vl_convert.vega_to_svg
    if spec.get("width") == "container":
        spec["width"] = _PAGE_WIDTH_PX
    svg = convert(spec, allowed_base_urls=[])
    sys.stdout.buffer.write(svg.replace('font-family="sans-serif"', _MEASURED_FONTS).encode())


if __name__ == "__main__":
    main()
