"""Finished work, kept between runs."""
