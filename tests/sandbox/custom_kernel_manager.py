"""Kernel managers that depart from jupyter_client's, as a later version or a subclass might."""

import os

from jupyter_server.services.kernels.kernelmanager import AsyncMappingKernelManager


class CustomKernelManager(AsyncMappingKernelManager):
    """The file `behaviour` in the server's root folder chooses the change."""

    def pre_start_kernel(self, kernel_name, kwargs):
        with open(os.path.join(self.root_dir, "behaviour")) as file:
            behaviour = file.read()
        kernel_id = kwargs.pop("kernel_id")
        manager = self.kernel_manager_factory(
            connection_file=os.path.join(self.connection_dir, f"connection.{kernel_id}.json"),
            parent=self,
            log=self.log,
            kernel_name=kernel_name,
            kernel_spec_manager=self.kernel_spec_manager,
        )
        if behaviour == "own provisioner":
            manager.provisioner = None
        elif behaviour == "own command":
            launch = manager._async_launch_kernel
            manager._async_launch_kernel = lambda _, **options: launch(
                manager.format_kernel_cmd(), **options
            )
        return manager, kernel_name, kernel_id
