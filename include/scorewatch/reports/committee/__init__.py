"""The committee pack: every model of a folder, for one month or quarter."""
