"""`ragsnap view`: a local web application over one folder's reports, snapshots and proxy.

`app` joins the areas, each of which is a module with its routes and a folder of templates. A view
is a plain function that runs in a thread (`pages`), and reaches files only through `workspace`.
`guard` decides who is answered. Recorded pages are only ever shown as escaped text.
"""
