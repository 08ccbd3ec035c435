"""django-oauth-toolkit as an authorization server, with the login page of Django's admin site.

Usage: python django_issuer.py PORT [--no-dcr | --closed-dcr]
  --no-dcr      leaves DCR_ENABLED at its default, which is off
  --closed-dcr  leaves DCR_REGISTRATION_PERMISSION_CLASSES at its default, which wants a signed-in user

The client `rs` introspects tokens for sdk_resource.py, and `ci` is for the client-credentials grant.
"""

# Django ships no types.
# mypy: disable-error-code="import-untyped"

import sys
import tempfile
from pathlib import Path

import django
from django.apps import apps
from django.conf import settings
from django.contrib import admin
from django.core.management import call_command
from django.urls import include, path

provider: dict[str, object] = {"SCOPES": {"read": "Read", "write": "Write"}}
if "--no-dcr" not in sys.argv:
    provider["DCR_ENABLED"] = True
if "--closed-dcr" not in sys.argv:
    provider["DCR_REGISTRATION_PERMISSION_CLASSES"] = ("oauth2_provider.dcr.AllowAllDCRPermission",)

settings.configure(
    SECRET_KEY="lab-only",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    STATIC_URL="/static/",
    LOGIN_URL="/admin/login/",
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": Path(tempfile.mkdtemp(dir=Path.home())) / "db",
            # Clients sign in at the same time, and a deferred transaction would fail instead of waiting.
            "OPTIONS": {"timeout": 20, "transaction_mode": "IMMEDIATE"},
        }
    },
    # The default hasher is slow by design, and each introspection checks a secret.
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    INSTALLED_APPS=[
        "django.contrib.admin",
        "django.contrib.auth",
        "django.contrib.contenttypes",
        "django.contrib.sessions",
        "django.contrib.messages",
        "oauth2_provider",
    ],
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {
                "context_processors": [
                    "django.template.context_processors.request",
                    "django.contrib.auth.context_processors.auth",
                    "django.contrib.messages.context_processors.messages",
                ]
            },
        }
    ],
    OAUTH2_PROVIDER=provider,
)
django.setup()
urlpatterns = [path("admin/", admin.site.urls), path("", include("oauth2_provider.urls"))]

call_command("migrate", verbosity=0, skip_checks=True)
apps.get_model("auth.User").objects.create_superuser("smoke", password="lab-password-1")
for name in ("rs", "ci"):
    apps.get_model("oauth2_provider.Application").objects.create(
        name=name,
        client_id=name,
        client_secret=f"lab-{name}-secret-0123456789",
        client_type="confidential",
        authorization_grant_type="client-credentials",
    )
call_command("runserver", f"127.0.0.1:{sys.argv[1]}", use_reloader=False, skip_checks=True)
