"""Starts kernels through the server's own kernel manager, and exchanges messages with them.

What a kernel is     kernel, capabilities; its life cycle in managed, local and gateway
Connections          connection, zeromq, read_queue, websocket
Starting one         factory, pool; specs, config, spawner, start_checks, bootstrap
Forking one          template, template_process
Provisioners         provisioner and startup (local); slurm, slurm_environment, slurm_node
Of a local kernel    resources, processes, crash_log, activity, runtime_files
Jupyter's internals  compat
"""
