// A browser that has logged in goes on to the path that its cookie is for. Storage is per port.
const base = localStorage.getItem("base");
const isLogin = location.pathname === "/login";
if (base && !location.pathname.startsWith("/d/") && !document.getElementById("wrong")) {
  location.replace(base + (isLogin ? "/" : location.pathname + location.search + location.hash));
}
