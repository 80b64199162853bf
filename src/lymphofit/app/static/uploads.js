// Files can be dropped anywhere. They keep their relative paths, which sample sheets refer to.

import { sendAction } from "./app.js";

const MEGABYTE = 1e6;
const MAX_FILE_COUNT = 10000;
const POLL_INTERVAL_MS = 50;
const READ_ERROR = "The files could not be read. Copy them to this computer first.";
const fileInput = document.getElementById("files");
const progressBar = document.querySelector("#files_progress .progress-bar");

// Shiny aborts an upload when another starts, so each waits until the previous one has been read.
let queue = Promise.resolve();

// `entries` is an array of [path, File], or a promise of one.
function enqueueUpload(entries) {
  sendAction("upload-started", null);
  queue = queue
    .then(async () => uploadFiles(await entries))
    .catch(() => sendAction("upload-rejected", READ_ERROR));
}

async function uploadFiles(entries) {
  const files = entries.filter(([path]) => !/(^|\/)(\.|~\$)/.test(path)); // not .DS_Store or ~$Book
  files.sort(([left], [right]) => left.localeCompare(right, "en", { numeric: true }));
  const error = findUploadError(files, Number(fileInput.dataset.limit));
  if (error) return sendAction("upload-rejected", error);
  const transfer = new DataTransfer();
  files.forEach(([path, file]) => transfer.items.add(new File([file], path)));
  const getStatus = () => document.querySelector("[data-uploads]").dataset;
  const previousCount = getStatus().uploads;
  const isRead = () => getStatus().uploads !== previousCount && !("reading" in getStatus());
  fileInput.files = transfer.files;
  fileInput.dispatchEvent(new Event("change", { bubbles: true }));
  do await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
  while (!isRead() && !progressBar.matches(".progress-bar-danger"));
  if (!isRead()) throw new Error("The upload failed");
}

function findUploadError(files, maxBytes) {
  const formatSize = (bytes) => `${Math.ceil(bytes / MEGABYTE).toLocaleString("en")} MB`;
  const [path, { size } = {}] = files.find(([, file]) => file.size > maxBytes) ?? [];
  if (size) return `${path}: The file has ${formatSize(size)}; the limit is ${formatSize(maxBytes)}.`;
  if (files.length > MAX_FILE_COUNT) return `Drop at most ${MAX_FILE_COUNT} files at once.`;
  if (new Map(files).size < files.length) return "Some files have the same name. Drop their folders.";
  if (!files.length) return "There are no files in what you dropped.";
}

async function listFiles(entry) {
  if (entry.isFile) {
    return [[entry.fullPath.slice(1), await new Promise((...callbacks) => entry.file(...callbacks))]];
  }
  const reader = entry.createReader();
  const files = [];
  while (files.length <= MAX_FILE_COUNT) {
    const batch = await new Promise((...callbacks) => reader.readEntries(...callbacks));
    if (!batch.length) break;
    files.push(...(await Promise.all(batch.map(listFiles))).flat());
  }
  return files;
}

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".drop-zone input") || !target.files.length) return;
  enqueueUpload([...target.files].map((file) => [file.webkitRelativePath || file.name, file]));
  target.value = ""; // so that choosing the same file again, once corrected, fires "change"
});

const setHighlight = (isActive) => document.body.classList.toggle("dropping", isActive);
addEventListener("dragleave", ({ relatedTarget }) => setHighlight(Boolean(relatedTarget)));
for (const type of ["dragenter", "dragover"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    setHighlight(true);
  });
}
addEventListener("drop", (event) => {
  setHighlight(false);
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  if (!items.length) return;
  event.preventDefault();
  const listings = items.map((item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? listFiles(entry) : [[file.name, file]];
  });
  enqueueUpload(Promise.all(listings).then((lists) => lists.flat()));
});
