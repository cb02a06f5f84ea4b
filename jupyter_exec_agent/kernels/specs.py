"""The kernels that can be started, and what holds where each one runs."""

import contextlib
from typing import Any

from jupyter_client.kernelspec import NoSuchKernel
from jupyter_core.utils import ensure_async
from jupyter_server.gateway.managers import GatewayMappingKernelManager
from tornado.web import HTTPError

from ..errors import InvalidArgument, KernelUnavailable
from ..models import Isolation, Provider
from ..sandbox.confinement import unconfined
from ..settings import ExecAgentSettings

Spec = dict[str, Any]


class KernelSpecs:
    def __init__(self, kernels: Any, settings: ExecAgentSettings) -> None:
        self.on_gateway = isinstance(kernels, GatewayMappingKernelManager)
        self._kernels, self._settings = kernels, settings

    async def all(self) -> dict[str, Spec]:
        """In the order of preference among those of one language."""
        try:
            found = await ensure_async(self._kernels.kernel_spec_manager.get_all_specs())
        except (HTTPError, OSError) as error:
            raise KernelUnavailable(
                f"The kernels could not be listed: {error}",
                "Call again later, or ask the owner to check the gateway and its settings.",
            ) from error
        default = self._kernels.default_kernel_name

        def rank(name: str) -> tuple[bool, ...]:
            return bool(self.elsewhere(found[name]["spec"])), name != default, name != "python3"

        return {name: found[name]["spec"] for name in sorted(found, key=rank)}

    async def choose(
        self, provider: str | None, language: str | None, kernel_name: str | None
    ) -> tuple[str, str, Spec]:
        """The provider's name, the kernel's name and its spec."""
        named = self._settings.providers
        if provider and kernel_name and named.get(provider, kernel_name) != kernel_name:
            raise InvalidArgument(
                f"kernel_name: the provider {provider!r} runs {named[provider]!r}.",
                "Leave one of the two out.",
            )
        if kernel_name and not provider:
            provider = next((name for name in named if named[name] == kernel_name), "local")
        provider = provider or self._settings.default_provider
        if provider != "local" and provider not in named:
            raise InvalidArgument(
                f"provider: there is no {provider!r}.",
                f"Choose from: {', '.join(dict.fromkeys(['local', *named]))}.",
            )
        specs = await self.all()
        if provider in named and named[provider] not in specs:
            raise KernelUnavailable(
                f"The provider {provider!r} names the kernel {named[provider]!r}, "
                "which is not installed.",
                "Choose another provider, or ask the owner to correct `providers`.",
            )
        name, spec = _find(specs, language, kernel_name or named.get(provider))
        runs = spec["language"].lower()
        if language not in (None, runs, name) and (language, runs) != ("shell", "python"):
            raise InvalidArgument(
                f"language: the kernel {name!r} runs {runs}, not {language}.",
                "Leave one of the two out.",
            )
        return provider, name, spec

    def elsewhere(self, spec: Spec) -> Isolation | None:
        """Of a kernel that is not ours to launch."""
        if self.on_gateway:
            return unconfined("it runs on a gateway, whose own rules apply")
        name = (spec.get("metadata") or {}).get("kernel_provisioner", {}).get("provisioner_name")
        if name not in (None, "local-provisioner"):
            return unconfined("its kernelspec has a provisioner of its own")
        return None

    def default_elsewhere(self) -> Isolation | None:
        """The same for the default provider. It blocks."""
        name, spec = self._settings.providers.get(self._settings.default_provider), {}
        if name and not self.on_gateway:
            with contextlib.suppress(NoSuchKernel):
                spec = self._kernels.kernel_spec_manager.get_kernel_spec(name).to_dict()
        return self.elsewhere(spec)

    def providers(self, specs: dict[str, Spec], local: Isolation) -> dict[str, Provider]:
        """Those whose kernel is among `specs`."""
        found = {}
        for provider, kernel_name in {"local": None, **self._settings.providers}.items():
            try:
                name, spec = _find(specs, None, kernel_name)
            except InvalidArgument:
                continue
            elsewhere = self.elsewhere(spec)
            is_python = spec["language"].lower() == "python"
            found[provider] = Provider(
                kernel_name=name,
                display_name=spec["display_name"],
                language=spec["language"].lower(),
                remote=elsewhere is not None,
                isolation=elsewhere or local,
                tools=elsewhere is None,
                memory_limits=elsewhere is None,
                output_files=is_python,
            )
        return found


def _find(specs: dict[str, Spec], language: str | None, wanted: str | None) -> tuple[str, Spec]:
    runs = "python" if language in (None, "shell") else language
    for name, spec in specs.items():
        if name == wanted or (not wanted and runs in (spec["language"].lower(), name)):
            return name, spec
    installed = ", ".join(f"{name} ({spec['language']})" for name, spec in specs.items())
    problem = (
        f"kernel_name: no kernel is named {wanted!r}"
        if wanted
        else f"language: no kernel runs {runs!r}"
    )
    raise InvalidArgument(f"{problem}.", f"Installed kernels: {installed}.")
