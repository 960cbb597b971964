// Sends one mail with Nodemailer, and prints the outcome. The argument is JSON: {transport, mail}.
const nodemailer = require("nodemailer");

const { transport, mail } = JSON.parse(process.argv[2]);
nodemailer
  .createTransport(transport)
  .sendMail(mail)
  .then(
    (info) => console.log(JSON.stringify({ response: info.response })),
    (error) => console.log(JSON.stringify({ code: error.responseCode, error: error.message })),
  );
