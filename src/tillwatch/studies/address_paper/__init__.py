"""Babu and Kakkar 2017, "Address Fraud: Monkey Typed Address Classification for e-Commerce
Applications": its preprocessing, its two approaches, its baseline and its experiments."""
