"""Rules for an import that fails."""

import re
import sys

from .evidence import Evidence

# With a dot, the package is there and lacks that part.
_NO_MODULE = re.compile(
    r"(?m)^ModuleNotFoundError: No module named '(\w+)'|: No module named (\w+)$"
)
# How pandas reports the package that one of its methods needs.
_NO_OPTIONAL_PACKAGE = re.compile(
    r"(?m)^ImportError: (?:Missing optional dependency '(\w+)'|`Import (\w+)` failed)"
)
_NO_R_PACKAGE = re.compile(r"there is no package called .([\w.]+)")
# Well-known packages that are installed by another name than they are imported by.
_DISTRIBUTIONS = {
    "Bio": "biopython",
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "fitz": "pymupdf",
    "pptx": "python-pptx",
    "psycopg": "psycopg[binary]",
    "psycopg2": "psycopg2-binary",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "umap": "umap-learn",
    "yaml": "pyyaml",
}
# Many packages install beneath each of these, and none has its name.
_NAMESPACES = {"azure", "backports", "google", "jaraco", "opentelemetry", "ruamel", "zope"}
# These were in the standard library once, and pip does not bring them back.
_REMOVED_MODULES = {"Queue", "StringIO", "cPickle", "distutils", "imp", "urllib2"}


def module_in_project(evidence: Evidence) -> str | None:
    """The module is the person's own, in a folder that Python does not search."""
    name = _missing_module(evidence)
    if not name:
        return None
    context = evidence.context
    for folder in (context.project, context.project / "src", context.workspace):
        files = (folder / f"{name}.py", folder / name / "__init__.py")
        if any(map(context.can_read, files)):
            remedy = f"sys.path.append({str(folder)!r})"
            if evidence.code.language == "shell":
                remedy = f"PYTHONPATH={folder}"
            return f"{name} is in {folder}, where Python does not look. Use {remedy} first."
    return None


def missing_package(evidence: Evidence) -> str | None:
    name = _missing_module(evidence)
    if not name or name in sys.stdlib_module_names or name in _REMOVED_MODULES:
        return None
    context = evidence.context
    for file in context.disk.find(context.project, f"{name}.py") if context.is_local else ():
        if context.can_read(file):
            return f"{name} is not installed. If you mean {file}, add its folder to sys.path."
    package = _DISTRIBUTIONS.get(name, name)
    if context.remedies.session_id and (context.in_project or not context.has_network):
        if name in _NAMESPACES:
            return f"No package under {name} is installed. {context.remedies.for_packages([])}"
        advice = context.remedies.for_packages([package])
        return f"{name} is not installed. If it is a public package: {advice}"
    if context.has_network:
        pip = "pip" if evidence.code.language == "shell" else "%pip"
        return f"{name} is not installed. If it is a public package, run `{pip} install {package}`."
    return (
        f"{name} is not installed, and without a network `pip install` fails here. Use a package "
        f"that execution_env_info lists, or ask the person to run `pip install {package}` in the "
        "kernel's environment."
    )


def missing_r_package(evidence: Evidence) -> str | None:
    found = _NO_R_PACKAGE.search(evidence.errors) if evidence.failed else None
    if not found or evidence.context.has_network:
        return None
    return (
        f"{found[1]} is not installed, and without a network install.packages fails here. Use "
        f'another package, or ask the person to run install.packages("{found[1]}").'
    )


def _missing_module(evidence: Evidence) -> str | None:
    """Only of the error that ended the run: libraries warn of optional modules that they lack."""
    last_line = evidence.errors.rstrip().rpartition("\n")[2]
    found = _NO_MODULE.search(last_line) or _NO_OPTIONAL_PACKAGE.search(last_line)
    return (found[1] or found[2]) if found and evidence.failed else None
