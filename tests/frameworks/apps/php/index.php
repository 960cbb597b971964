<?php
// Answers with the script that ran, and with the query and the body as PHP read them.
$is_json = ($_SERVER["CONTENT_TYPE"] ?? "") === "application/json";
$body = $is_json ? json_decode(file_get_contents("php://input"), true) : $_POST;
// Laravel obeys _method, and routes by what follows the script's name.
$method = $_SERVER["REQUEST_METHOD"] === "POST" ? $body["_method"] ?? "POST" : $_SERVER["REQUEST_METHOD"];
$is_guarded = $_SERVER["SCRIPT_NAME"] === "/setup.php" || ($_SERVER["PATH_INFO"] ?? "") === "/admin";
header("X-Handler: " . ($is_guarded ? "guarded" : "other"));
echo json_encode(["method" => $method, "query" => (object) $_GET, "body" => (object) $body]);
