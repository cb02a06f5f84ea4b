"""Works out what a kernelspec's command needs in the sandbox, without running any of it."""
