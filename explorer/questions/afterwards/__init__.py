"""Later runs against earlier ones and against a prediction: `check`, `verify` and `backtest`."""
