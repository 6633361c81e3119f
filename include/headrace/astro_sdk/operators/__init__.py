"""The SDK's operators, with their arguments kept and their execution replaced."""
