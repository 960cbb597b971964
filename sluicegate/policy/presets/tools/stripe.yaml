# Stripe's hosted server. @stripe/mcp only carries stdio to it, which the gateway does itself. Its tools can't be listed
# without an account, so CI doesn't compare these names with the real ones.
# Customers write names, descriptions and disputes, and get receipts and invoices.
server:
  sources: ["@stripe/mcp", mcp.stripe.com]
  bridge:
    url: https://mcp.stripe.com
    key: [--api-key, STRIPE_SECRET_KEY]
    headers: {Stripe-Account: --stripe-account}
  gated_call: {tool: create_refund}

x-read: &read {effect: read_only}
# The model's own text goes to Stripe's search, and not to the account.
x-docs: &docs {effect: external_egress, private: false}
# Not webhook endpoints, ephemeral keys, app secrets or login links, each of which holds a key.
x-billing: &billing
  $.stripe_api_operation_id:
    matches: "(Get|Post|Delete)(Balance|Charges|CheckoutSessions|Coupons|CreditNotes|Customers|Disputes|Invoice|\
      PaymentIntents|PaymentLinks|Payouts|Prices|Products|PromotionCodes|Quotes|Refunds|Subscription|TaxRates)\\w*"

tools:
  stripe_api_read: {<<: *read, require: *billing}
  stripe_api_write: {require: *billing}
  stripe_api_search: *read
  stripe_api_details: *read
  get_stripe_account_info: {effect: read_only, output: trusted}
  get_balance_summary: *read
  search_stripe_resources: *read
  fetch_stripe_resources: *read
  search_stripe_documentation: *docs
  create_refund: {}
