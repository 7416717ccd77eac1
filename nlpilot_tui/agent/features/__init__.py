"""Behaviour that hooks into the loop. Every `Feature` subclass in this folder is switched on."""
