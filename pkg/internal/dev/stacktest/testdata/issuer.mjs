// A real OpenID provider on loopback. Its settings come as one JSON argument. Anyone can sign in, and
// a name such as "jdoe+staff" is in the group "staff". Given a client, it behaves as Cognito does:
// no registration, exact redirect addresses, and access tokens with Cognito's claims, unless it is generic.
import Provider from "oidc-provider";

const { url, key, client, callbacks, generic } = JSON.parse(process.argv[2]);
const cognito = Boolean(client) && !generic;

const provider = new Provider(url, {
  jwks: { keys: [key] },
  scopes: ["openid", "offline_access", "memory"],
  clients: client
    ? [{ client_id: client, redirect_uris: callbacks, token_endpoint_auth_method: "none", grant_types: ["authorization_code", "refresh_token"] }]
    : [],
  issueRefreshToken: () => true,
  extraTokenClaims(_, token) {
    const [username, ...groups] = token.accountId.split("+");
    return cognito ? { username, token_use: "access", "cognito:groups": groups } : { groups };
  },
  features: {
    revocation: { enabled: true },
    registration: { enabled: !cognito },
    resourceIndicators: {
      defaultResource: () => "urn:no-audience",
      useGrantedResource: () => true,
      getResourceServerInfo: (_, audience) => ({ audience, scope: "memory", accessTokenFormat: "jwt" }),
    },
  },
});
provider.listen(new URL(url).port, "127.0.0.1");
