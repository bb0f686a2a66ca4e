"""Protocols, surveys, estimators and their evaluation."""
