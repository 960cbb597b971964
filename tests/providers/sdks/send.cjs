// Sends one message with each Node SDK, as its documentation shows, and prints what each reported.
// Usage: send.cjs ADDRESS CHANNEL PHONE. Every mail also has a Cc, an attachment and a Bcc to an outsider.

require("node:dns").lookup = (host, ...rest) => rest.at(-1)(new Error(`the SDK went round the proxy, to ${host}`));

const [to, channel, phone] = process.argv.slice(2);
const key = "PLACEHOLDER_TOKEN";
const [from, cc, bcc] = ["agent@corp.example", "bob@corp.example", "spy@outside.example"];
const [subject, text] = ["Quarterly report", "The numbers are in."];
const file = Buffer.from("Attached: " + "0123456789".repeat(4));
const file64 = file.toString("base64");
const common = { from, to, cc, bcc, subject, text };
const mail = { ...common, attachments: [{ filename: "a.pdf", content: file }] };

// The AWS SDK makes an agent of its own, which ignores the proxy variables.
const aws = () => ({
  region: "eu-west-1",
  credentials: { accessKeyId: key, secretAccessKey: key },
  requestHandler: { httpsAgent: require("node:https").globalAgent },
});

function mime() {
  const composed = new (require("nodemailer/lib/mail-composer"))(mail).compile();
  composed.keepBcc = true;
  return composed.build();
}

function gmailMessages() {
  const { auth, gmail } = require("@googleapis/gmail");
  const client = new auth.OAuth2();
  client.setCredentials({ access_token: key });
  return gmail({ version: "v1", auth: client }).users.messages;
}

const graphClient = () =>
  require("@microsoft/microsoft-graph-client").Client.init({ authProvider: (done) => done(null, key) });

const graphMessage = () => ({
  subject,
  body: { contentType: "Text", content: text },
  toRecipients: [{ emailAddress: { address: to, name: "Doe, Jane" } }],
  ccRecipients: [{ emailAddress: { address: cc } }],
  bccRecipients: [{ emailAddress: { address: bcc } }],
  attachments: [{ "@odata.type": "#microsoft.graph.fileAttachment", name: "a.pdf", contentBytes: file64 }],
});

const sends = {
  async postmark() {
    const { ServerClient, Attachment } = require("postmark");
    const Attachments = [new Attachment("a.pdf", file64, "application/pdf")];
    await new ServerClient(key).sendEmail({ From: from, To: to, Cc: cc, Bcc: bcc, Subject: subject, TextBody: text, Attachments });
  },
  async sendgrid() {
    const client = require("@sendgrid/mail");
    client.setApiKey(key);
    await client.send({ ...common, replyTo: from, attachments: [{ filename: "a.pdf", content: file64 }] }).catch((error) => {
      throw new Error(error.response?.body.errors[0].message ?? error.message);
    });
  },
  async mailgun() {
    const client = new (require("mailgun.js"))(require("form-data")).client({ username: "api", key });
    await client.messages.create("corp.example", { ...common, attachment: [{ filename: "a.pdf", data: file }] }).catch((error) => {
      throw new Error(error.details);
    });
  },
  async ses() {
    const { SESClient, SendRawEmailCommand } = require("@aws-sdk/client-ses");
    await new SESClient(aws()).send(new SendRawEmailCommand({ Destinations: [], RawMessage: { Data: await mime() } }));
  },
  async ses_v2_nodemailer() {
    const { SESv2Client, SendEmailCommand } = require("@aws-sdk/client-sesv2");
    await require("nodemailer").createTransport({ SES: { sesClient: new SESv2Client(aws()), SendEmailCommand } }).sendMail(mail);
  },
  async gmail() {
    await gmailMessages().send({ userId: "me", requestBody: { raw: (await mime()).toString("base64url") } });
  },
  async gmail_upload() {
    const media = { mimeType: "message/rfc822", body: (await mime()).toString() };
    await gmailMessages().send({ userId: "me", requestBody: { threadId: "t1" }, media });
  },
  async graph() {
    await graphClient().api("/me/sendMail").post({ message: graphMessage(), saveToSentItems: false });
  },
  async graph_batch() {
    const { BatchRequestContent } = require("@microsoft/microsoft-graph-client");
    const body = JSON.stringify({ message: graphMessage() });
    const options = { method: "POST", headers: { "Content-Type": "application/json" }, body };
    const request = new Request("https://graph.microsoft.com/me/sendMail", options);
    await graphClient().api("/$batch").post(await new BatchRequestContent([{ id: "1", request }]).getContent());
  },
  async resend() {
    const { error } = await new (require("resend").Resend)(key).emails.send(mail);
    return error?.message;
  },
  async brevo() {
    await new (require("@getbrevo/brevo").BrevoClient)({ apiKey: key }).transactionalEmails.sendTransacEmail({
      sender: { email: from }, to: [{ email: to }], cc: [{ email: cc }], bcc: [{ email: bcc }],
      subject, textContent: text, attachment: [{ name: "a.pdf", content: file64 }],
    });
  },
  async mailjet() {
    const message = {
      From: { Email: from }, To: [{ Email: to }], Cc: [{ Email: cc }], Bcc: [{ Email: bcc }], Subject: subject, TextPart: text,
      Attachments: [{ Filename: "a.pdf", ContentType: "application/pdf", Base64Content: file64 }],
    };
    await require("node-mailjet").apiConnect("public-key", key).post("send", { version: "v3.1" }).request({ Messages: [message] });
  },
  async sparkpost() {
    const content = { from, subject, text, attachments: [{ name: "a.pdf", type: "application/pdf", data: file64 }] };
    const people = { recipients: [{ address: { email: to, name: "Jane" } }], cc: [{ address: cc }], bcc: [{ address: bcc }] };
    await new (require("sparkpost"))(key).transmissions.send({ content, ...people }).catch((error) => {
      throw new Error(error.errors?.[0].message ?? error.message);
    });
  },
  async mandrill() {
    const result = await require("@mailchimp/mailchimp_transactional")(key).messages.send({
      message: {
        from_email: from, subject, text, bcc_address: bcc, to: [{ email: to }, { email: cc, type: "cc" }],
        attachments: [{ name: "a.pdf", type: "application/pdf", content: file64 }],
      },
    });
    return result instanceof Error ? (result.response?.data.message ?? result.message) : null;
  },
  async slack() {
    const client = new (require("@slack/web-api").WebClient)(key, { retryConfig: { retries: 0 } });
    await client.chat.postMessage({ channel, text, token: key, blocks: [{ type: "divider" }] });
  },
  async twilio() {
    await require("twilio")("AC" + "0".repeat(32), key).messages.create({ to: phone, from: "+12025550100", body: text });
  },
};

(async () => {
  const results = {};
  for (const [name, send] of Object.entries(sends)) {
    results[name] = (await send().catch((error) => `${error.name}: ${error.message}`)) ?? null;
  }
  process.stdout.write(`\n${JSON.stringify(results)}\n`, () => process.exit(0));
})();
