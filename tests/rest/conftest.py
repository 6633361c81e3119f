from rest.issue_tracker import load, tracker

__all__ = ["load", "tracker"]
