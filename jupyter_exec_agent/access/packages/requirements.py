"""The only form in which a package can be asked for: a name, any extras, and any versions."""

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

_FILE_SUFFIXES = (".whl", ".zip", ".gz", ".tgz", ".tar", ".bz2", ".xz", ".txt")
_FORM = "give a name and any versions, without a URL, a path, an option or a marker"


def normalize_requirement(text: str) -> str:
    """As pip will get it, without spaces. Raises ValueError."""
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise ValueError(_FORM) from None
    # `===` takes any text at all as a version.
    has_free_text = any(clause.operator == "===" for clause in requirement.specifier)
    is_file = requirement.name.lower().endswith(_FILE_SUFFIXES)
    if requirement.url or requirement.marker or has_free_text or is_file:
        raise ValueError(_FORM)
    extras = ",".join(sorted(map(canonicalize_name, requirement.extras)))
    versions = "".join(str(requirement.specifier).split())
    return f"{canonicalize_name(requirement.name)}{f'[{extras}]' if extras else ''}{versions}"


def name_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)
