// oidc-provider behind the test's TLS stand-in. Arguments: where it is installed, and its settings as JSON.
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";

const { default: Provider, errors } = await import(pathToFileURL(process.argv[2]));
const { socket, issuer, clients, resources, documents = {}, accounts } = JSON.parse(process.argv[3]);
const provider = new Provider(issuer, {
  clients,
  cookies: { keys: ["for-tests"] },
  scopes: ["openid", "offline_access"],
  ...(accounts && {
    claims: { openid: ["sub"], email: ["email", "email_verified"], groups: ["groups"] },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
  }),
  pkce: { required: () => true },
  rotateRefreshToken: true,
  fetch: async (url) => Response.json(documents[url], { status: documents[url] ? 200 : 404 }),
  features: {
    registration: { enabled: true },
    revocation: { enabled: true },
    introspection: { enabled: true, allowedPolicy: () => true },
    clientIdMetadataDocument: { enabled: true, ack: "draft-03" },
    resourceIndicators: {
      enabled: Boolean(resources),
      getResourceServerInfo(_, resource) {
        if (!resources[resource]) throw new errors.InvalidTarget();
        return { scope: "read write", accessTokenFormat: "opaque", accessTokenTTL: resources[resource] };
      },
    },
  },
});
provider.proxy = true;
createServer(provider.callback()).listen(socket);
