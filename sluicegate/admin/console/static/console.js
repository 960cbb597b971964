import "./deciding.js";
import "./filters.js";
import "./queue.js";
import { start } from "./live.js";

start();
