config: {command: npx, args: [-y, "@stripe/mcp", --api-key=made-up-stripe-0123456789, --stripe-account=acct_1]}
hosted: true
calls:
  stripe_api_write: {arguments: {stripe_api_operation_id: PostCustomers}, says: stripe_api_write for acct_1}
  stripe_api_read: {arguments: {stripe_api_operation_id: GetCustomers}, says: stripe_api_read for acct_1}
refused:
  - {tool: stripe_api_write, arguments: {stripe_api_operation_id: PostWebhookEndpoints}, reason: argument_not_allowed}
