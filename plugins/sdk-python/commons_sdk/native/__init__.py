"""The board's side of the interface, in memory, for `commons_sdk.testing`."""
