"""Lists the installed kernelspecs, and chooses the one that a new session gets."""

import contextlib
from typing import Any, NamedTuple

from jupyter_client.kernelspec import NoSuchKernel
from jupyter_core.utils import ensure_async
from tornado.web import HTTPError

from ..errors import InvalidArgument, KernelUnavailable
from ..models import Isolation, Provider
from ..sandbox.backends.unconfined import unconfined
from ..settings import ExecAgentSettings
from .gateway import is_gateway

Spec = dict[str, Any]
"""The content of a kernel.json."""


class KernelChoice(NamedTuple):
    """The kernel that a request for a session comes down to."""

    provider: str
    kernel_name: str
    spec: Spec


class KernelSpecs:
    """The server's kernelspecs, and the providers: the owner's names for some of them."""

    def __init__(self, kernels: Any, settings: ExecAgentSettings) -> None:
        self.on_gateway = is_gateway(kernels)
        self._kernels = kernels
        self._settings = settings

    async def all(self) -> dict[str, Spec]:
        """By name, in order of preference: local before remote, and then the default first."""
        try:
            found = await ensure_async(self._kernels.kernel_spec_manager.get_all_specs())
        except (HTTPError, OSError) as error:
            raise KernelUnavailable(
                f"The kernels could not be listed: {error}",
                "Call again later, or ask the owner to check the gateway and its settings.",
            ) from error
        default = self._kernels.default_kernel_name

        def rank(name: str) -> tuple[bool, ...]:
            is_remote = self.remote_isolation(found[name]["spec"]) is not None
            return is_remote, name != default, name != "python3"

        return {name: found[name]["spec"] for name in sorted(found, key=rank)}

    async def choose(
        self, provider: str | None, language: str | None, kernel_name: str | None
    ) -> KernelChoice:
        """Fill in what a request left out. Raises if its parts disagree, or nothing fits."""
        providers = self._settings.providers  # each one's kernel name
        if provider and kernel_name and providers.get(provider, kernel_name) != kernel_name:
            raise InvalidArgument(
                f"kernel_name: the provider {provider!r} runs {providers[provider]!r}.",
                "Leave one of the two out.",
            )
        if kernel_name and not provider:
            provider = next((name for name in providers if providers[name] == kernel_name), "local")
        provider = provider or self._settings.default_provider
        if provider != "local" and provider not in providers:
            raise InvalidArgument(
                f"provider: there is no {provider!r}.",
                f"Choose from: {', '.join(dict.fromkeys(['local', *providers]))}.",
            )
        specs = await self.all()
        if provider in providers and providers[provider] not in specs:
            raise KernelUnavailable(
                f"The provider {provider!r} names the kernel {providers[provider]!r}, "
                "which is not installed.",
                "Choose another provider, or ask the owner to correct `providers`.",
            )
        name, spec = _find(specs, language, kernel_name or providers.get(provider))
        spec_language = spec["language"].lower()
        is_shell_on_python = language == "shell" and spec_language == "python"
        if language not in (None, spec_language, name) and not is_shell_on_python:
            raise InvalidArgument(
                f"language: the kernel {name!r} runs {spec_language}, not {language}.",
                "Leave one of the two out.",
            )
        return KernelChoice(provider, name, spec)

    def remote_isolation(self, spec: Spec) -> Isolation | None:
        """The isolation of a remote kernel, which says why it is unconfined. None if local."""
        if self.on_gateway:
            return unconfined("it runs on a gateway, whose own rules apply")
        provisioner = (spec.get("metadata") or {}).get("kernel_provisioner", {})
        if provisioner.get("provisioner_name") not in (None, "local-provisioner"):
            return unconfined("its kernelspec has a provisioner of its own")
        return None

    def default_remote_isolation(self) -> Isolation | None:
        """The same for the default provider. It blocks."""
        name = self._settings.providers.get(self._settings.default_provider)
        spec = {}
        if name and not self.on_gateway:
            with contextlib.suppress(NoSuchKernel):
                spec = self._kernels.kernel_spec_manager.get_kernel_spec(name).to_dict()
        return self.remote_isolation(spec)

    def providers(self, specs: dict[str, Spec], local: Isolation) -> dict[str, Provider]:
        """Describe the providers whose kernel is among `specs`. Local kernels get `local`."""
        found = {}
        keeps_variables = self._settings.local_python_mode == "persistent"
        for provider, kernel_name in {"local": None, **self._settings.providers}.items():
            try:
                name, spec = _find(specs, None, kernel_name)
            except InvalidArgument:
                continue
            remote_isolation = self.remote_isolation(spec)
            is_local = remote_isolation is None
            language = spec["language"].lower()
            found[provider] = Provider(
                kernel_name=name,
                display_name=spec["display_name"],
                language=language,
                remote=not is_local,
                isolation=remote_isolation or local,
                tools=is_local,
                memory_limits=is_local,
                output_files=language == "python",
                checkpoints=is_local and language == "python" and keeps_variables,
            )
        return found


def _find(
    specs: dict[str, Spec], language: str | None, kernel_name: str | None
) -> tuple[str, Spec]:
    """The kernel of that name, or else the first for the language. Python kernels run shell."""
    if kernel_name:
        if kernel_name in specs:
            return kernel_name, specs[kernel_name]
        problem = f"kernel_name: no kernel is named {kernel_name!r}."
    else:
        if language in (None, "shell"):
            language = "python"
        for name, spec in specs.items():
            if language in (spec["language"].lower(), name):
                return name, spec
        problem = f"language: no kernel runs {language!r}."
    installed = ", ".join(f"{name} ({spec['language']})" for name, spec in specs.items())
    raise InvalidArgument(problem, f"Installed kernels: {installed}.")
