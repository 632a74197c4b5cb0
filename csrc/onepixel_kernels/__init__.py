"""The compiled loops of onepixel_fast.

They form a package of their own, so that Python started in a checkout, where it imports the
unbuilt source folder, still finds the installed extensions.
"""
