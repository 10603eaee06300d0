// The theme searches in a web worker, which a page opened from disk may not start. A hidden frame stands in.
// Without a script of this name the theme fetches one from the internet, and offline has no search box.
if (location.protocol === "file:") {
  window.Worker = class extends EventTarget {
    constructor(address) {
      super();
      const frame = document.createElement("iframe");
      frame.hidden = true;
      frame.srcdoc = `<script src="${new URL(address, location)}"></script>`;
      this.scope = new Promise((loaded) => (frame.onload = loaded)).then(() => {
        frame.contentWindow.postMessage = (data) => this.dispatchEvent(new MessageEvent("message", { data }));
        return frame.contentWindow;
      });
      document.documentElement.append(frame);
    }

    async postMessage(data) {
      (await this.scope).dispatchEvent(new MessageEvent("message", { data }));
    }
  };
}
