#!/usr/bin/env bash
# A real Vault server, and the SDKs that sign requests or refresh tokens by themselves.
set -euo pipefail

vault=2.0.1
sdks=(boto3==1.45.8 google-auth==2.63.7 msal==1.40.0 requests==2.34.2)
tools=.tools/secrets

[ "$(cat $tools/installed 2>/dev/null)" = "$vault ${sdks[*]}" ] && exit
rm -rf $tools
mkdir -p $tools
micromamba create --quiet --yes --prefix "$PWD/$tools/vault" --channel conda-forge "vault=$vault"
.venv/bin/uv venv --quiet --python .venv/bin/python $tools/sdks
.venv/bin/uv pip install --quiet --compile-bytecode --python $tools/sdks/bin/python "${sdks[@]}"
echo "$vault ${sdks[*]}" > $tools/installed
