"""The pages behind the login. Each module here has a `router`.

To stay live, a page fetches itself again and its script takes over what is new.
"""

import pkgutil
from importlib import import_module

from fastapi import APIRouter

router = APIRouter(include_in_schema=False)
for _found in pkgutil.iter_modules(__path__):
    router.include_router(import_module(f"{__name__}.{_found.name}").router)
