#!/usr/bin/env bash
# The providers' own SDKs, which tests/providers/ runs through the proxy.
set -euo pipefail

tools=.tools/providers
stamp=$(sha256sum "${BASH_SOURCE[0]}" | cut -d' ' -f1)
[[ $(cat "$tools/stamp" 2>/dev/null) == "$stamp" ]] && exit 0

python_sdks=(
  postmarker==1.0 postmark-python==0.4.0 sendgrid==6.12.5 mailgun==1.10.0 boto3==1.45.8
  google-api-python-client==2.204.1 PySocks==1.7.1 resend==2.60.0 brevo-python==5.1.0 mailjet-rest==1.9.1
  sparkpost==1.3.10 mailchimp-transactional==1.4.1 slack_sdk==3.53.0 twilio==9.14.1
)
node_sdks=(
  postmark@5.1.0 @sendgrid/mail@8.1.6 mailgun.js@14.0.1 form-data@4.0.7 @aws-sdk/client-ses@3.1179.0
  @aws-sdk/client-sesv2@3.1193.0 nodemailer@10.6.7 @googleapis/gmail@18.0.0 @microsoft/microsoft-graph-client@3.0.7
  resend@6.45.0 @getbrevo/brevo@6.0.3 node-mailjet@6.0.11 sparkpost@2.1.4 @mailchimp/mailchimp_transactional@1.4.1
  @slack/web-api@8.8.0 twilio@6.3.1
)

mkdir -p "$tools/node"
.venv/bin/uv pip install --quiet --python .venv/bin/python --target "$tools/python" "${python_sdks[@]}" &
pip=$!
PATH="$PWD/.tools/node/bin:$PATH" npm install --prefix "$tools/node" --silent --save-exact --ignore-scripts \
  --no-audit --no-fund --no-package-lock "${node_sdks[@]}"
wait "$pip"
echo "$stamp" >"$tools/stamp"
