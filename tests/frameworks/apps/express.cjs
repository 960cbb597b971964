// Answers with the handler that ran, and with the query and the body as Express read them.
const express = require("express");
const methodOverride = require("method-override");
const multer = require("multer");

const app = express();
app.set("query parser", "extended"); // The default up to Express 4.
app.use(express.urlencoded({ extended: true }), express.json(), multer().any());
app.use(methodOverride((request) => request.body?._method));

const answer = (handler) => (request, response) =>
  response.set("X-Handler", handler).json({ method: request.method, query: request.query, body: request.body ?? {} });
app.get("/purge/:id", answer("guarded"));
app.all("/admin", answer("guarded"));
app.use(answer("other"));
app.use((error, request, response, next) => response.sendStatus(400));
const server = app.listen(0, "127.0.0.1", () => console.log(`127.0.0.1:${server.address().port}`));
