"""The one service layer: `State`, `Runner` and the types that they return."""
