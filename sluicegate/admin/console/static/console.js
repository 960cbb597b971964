import "./deciding.js";
import "./queue.js";
import { start } from "./live.js";

start();
