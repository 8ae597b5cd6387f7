"""The one owner of state: the store, commands, the scheduler, the reloader and the verdict of `ci`."""
