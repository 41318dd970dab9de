"""Reads OpenSpiel games."""
